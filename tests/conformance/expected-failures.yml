# The client scenarios that do not apply to agc. Each is of an extension, and no revision requires
# it. The run fails if a scenario that its revision requires does.
client:
  # agc acts for a person who signed in; it has no grant in which a program signs in as itself.
  - auth/client-credentials-basic
  # The same, and it needs ES256 or RS256 signatures, which libsodium does not make.
  - auth/client-credentials-jwt
  # A workload's identity in place of a person's sign-in, as above.
  - auth/wif-jwt-bearer
  # It starts from a single sign-on token that the host holds and does not pass to a stdio server.
  - auth/enterprise-managed-authorization
  # agc uses bearer tokens only, and makes no proofs of possession.
  - auth/dpop
  - auth/dpop-nonce
