# The web console.
