"""Access control: origin checks, trusted proxies, the password or token, and sessions."""
