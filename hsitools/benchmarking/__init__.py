"""Methods compared on one scene, over splits of its truth and over seeds."""
