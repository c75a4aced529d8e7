#!/bin/sh
# Rewrites ARCHIVE as one object that holds what it needs of OTHER, whose symbols become local.
# Usage: absorb_archive.sh ARCHIVE OTHER LD NM OBJCOPY AR
set -e
"$3" -r -d -o "$1.o" --whole-archive "$1" --no-whole-archive "$2"
"$4" --extern-only --portability "$2" >"$1.listing"
awk 'NF > 2 { print $1 }' "$1.listing" >"$1.symbols"
# zstd looks for tracing hooks in the whole program.
awk '$1 ~ /^ZSTD_trace/ { print $1, "hyperslab_" $1 }' "$1.listing" | sort -u >"$1.hooks"
"$5" --localize-symbols="$1.symbols" --redefine-syms="$1.hooks" "$1.o"
rm "$1"
"$6" rcs "$1" "$1.o"
rm "$1.o" "$1.listing" "$1.symbols" "$1.hooks"
