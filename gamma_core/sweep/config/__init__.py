"""What a config may say, and where one comes from."""
