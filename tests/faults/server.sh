#!/bin/sh
# An MCP server that starts in a millisecond. It appends each call to the file $1, and answers it
# with the text in the file $2, or never if that is empty. Further arguments name more tools.
hint='"inputSchema":{"type":"object"},"annotations":{"readOnlyHint"'
read -r text <"$2"
received=$1 more=
shift 2
for name; do
	more=$more'{"name":"'$name'",'$hint':false}},'
done
while read -r line; do
	id=${line#*\"id\":}
	case $line in
	*'"initialize"'*)
		reply='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},'
		reply=$reply'"serverInfo":{"name":"tiny","version":"1"}}'
		;;
	*'"tools/list"'*)
		reply='"result":{"tools":['$more'{"name":"read",'$hint':true}},'
		reply=$reply'{"name":"write",'$hint':false}}]}'
		;;
	*'"tools/call"'*)
		printf '%s\n' "$line" >>"$received"
		[ -n "$text" ] || continue
		reply='"result":{"content":[{"type":"text","text":"'$text'"}]}'
		;;
	*'"id":'*) reply='"error":{"code":-32601,"message":"no such method"}' ;;
	*) continue ;;
	esac
	printf '{"jsonrpc":"2.0","id":%s,%s}\n' "${id%%[,\}]*}" "$reply"
done
