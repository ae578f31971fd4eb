"""Labels and truth in every form, as pixels of a scene."""
