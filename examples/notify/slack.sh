#!/bin/sh
# Posts each request to Slack. Put an incoming webhook's URL in a private file, and set:
#   approvals: {notify: [sh, ~/.agc/slack.sh, ~/.agc/slack.url]}
# The URL is a secret, so curl gets it on stdin. agc's sentence has no quote or backslash.
printf 'url = "%s"\n' "$(tr -d ' \r\n' <"$1")" |
	curl -q --config - --fail --silent --show-error --max-time 20 \
		--header 'Content-Type: application/json' --data-raw "{\"text\":\"$2\"}"
