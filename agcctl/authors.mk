# Tools for authors of policy.
