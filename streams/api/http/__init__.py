"""What every route shares: authentication, request bodies, replies and errors."""
