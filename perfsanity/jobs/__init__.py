"""What a user can do. Each job loads, calls `analysis`, and saves; none of them prints."""
