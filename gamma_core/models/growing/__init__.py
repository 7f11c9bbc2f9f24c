"""The nets that grow: neural gas and cell structures."""
