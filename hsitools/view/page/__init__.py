"""The widgets. Each part sets them from the session, and holds nothing that a reload would lose."""
