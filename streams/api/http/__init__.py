"""What every route shares: tokens and privileges, request bodies, replies and errors."""
