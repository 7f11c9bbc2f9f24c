"""What a finished sweep says: figures, claims, findings and the HTML report."""
