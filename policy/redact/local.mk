# Redaction.
