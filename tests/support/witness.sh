#!/bin/sh
# A server that starts in a millisecond, for tests that kill thousands. Usage: witness.sh DIRECTORY
# It appends each call to DIRECTORY/received before it answers, and leaves a descendant in a
# session of its own: DIRECTORY/sleep, a link by which the test knows that process.
setsid "$1/sleep" 600 </dev/null >/dev/null 2>&1 &

tools=
for name in plain keyed asked granted paid; do
	tools="$tools${tools:+,}{\"name\":\"$name\",\"inputSchema\":{\"type\":\"object\"}}"
done

# What agc sent before it died counts, even if nobody is left to hear the answer.
trap '' PIPE
while IFS= read -r line; do
	id=${line#*\"id\":}
	case $line in
	*'"tools/call"'*)
		printf '%s\n' "$line" >>"$1/received"
		answer='"result":{"content":[]}'
		;;
	*'"tools/list"'*) answer="\"result\":{\"tools\":[$tools]}" ;;
	*'"initialize"'*)
		answer='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}'
		;;
	*'"id":'*) answer='"error":{"code":-32601,"message":"no such method"}' ;;
	*) continue ;;
	esac
	printf '{"jsonrpc":"2.0","id":%s,%s}\n' "${id%%[,\}]*}" "$answer" 2>/dev/null
done
