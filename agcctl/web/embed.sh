#!/bin/sh
# Prints C that holds the page's files. Usage: embed.sh DIRECTORY FILE...
set -eu
cd "$1"
shift
echo '#include "agcctl/web/console.h"'
echo 'const struct asset assets[] = {'
for file; do
	echo "{\"${file##*/}\", (const unsigned char[]){"
	od -A n -v -t x1 "$file" | sed 's/[0-9a-f][0-9a-f]/0x&,/g'
	echo "}, $(wc -c <"$file")},"
done
echo '{0}};'
