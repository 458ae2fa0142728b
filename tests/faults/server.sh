#!/bin/sh
# An MCP server that starts in a millisecond. It appends each call to the file $1, and answers it
# with the text in the file $2, or never if that is empty.
hint='"inputSchema":{"type":"object"},"annotations":{"readOnlyHint"'
read -r text <"$2"
while read -r line; do
	id=${line#*\"id\":}
	case $line in
	*'"initialize"'*)
		reply='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},'
		reply=$reply'"serverInfo":{"name":"tiny","version":"1"}}'
		;;
	*'"tools/list"'*)
		reply='"result":{"tools":[{"name":"read",'$hint':true}},{"name":"write",'$hint':false}}]}'
		;;
	*'"tools/call"'*)
		printf '%s\n' "$line" >>"$1"
		[ -n "$text" ] || continue
		reply='"result":{"content":[{"type":"text","text":"'$text'"}]}'
		;;
	*'"id":'*) reply='"error":{"code":-32601,"message":"no such method"}' ;;
	*) continue ;;
	esac
	printf '{"jsonrpc":"2.0","id":%s,%s}\n' "${id%%[,\}]*}" "$reply"
done
