"""Creates search indexes, writes documents to them, and reads documents back."""
