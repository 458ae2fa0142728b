#!/bin/sh
# Sends each request to a phone through ntfy. Put the topic's URL in a private file, and set:
#   approvals: {notify: [sh, ~/.agc/ntfy.sh, ~/.agc/ntfy.url]}
# Whoever has the URL can use the topic, so curl gets it on stdin and not as an argument.
printf 'url = "%s"\n' "$(tr -d ' \r\n' <"$1")" |
	curl -q --config - --fail --silent --show-error --max-time 20 \
		--header 'Title: agc' --header 'Priority: high' --data-raw "$2"
