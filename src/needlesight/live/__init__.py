"""Live streams: OpenIGTLink, sources, and the web view."""
