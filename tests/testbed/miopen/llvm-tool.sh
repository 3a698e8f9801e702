#!/bin/sh
# Stands, under each one's name, for the LLVM programs that MIOpen and clang start, and runs them with the tree's
# loader, libraries and headers. unpack puts it in usr/lib/llvm-VERSION/wrapped.
llvm=${0%/wrapped/*}
usr=${llvm%/lib/*}
libs=$usr/lib/x86_64-linux-gnu
tool=${0##*/}
tool=${tool%-"${llvm##*-}"}

if [ "${tool%++}" = clang ] && [ "${1#-cc1}" = "$1" ]; then
	for argument; do
		shift
		# MIOpen puts /usr/include first, where it breaks libstdc++. The sysroot brings it in at the right place.
		[ "$argument" = /usr/include ] && argument=/nonexistent
		set -- "$@" "$argument"
	done
	set -- -no-canonical-prefixes --sysroot="$usr/.." --rocm-path="$usr" --no-gpu-bundle-output -Qunused-arguments \
		--rocm-device-lib-path="$llvm/lib/clang/${llvm##*-}/amdgcn/bitcode" "$@"
fi
exec "$libs/ld-linux-x86-64.so.2" --library-path "$libs" --argv0 "$0" "$llvm/bin/$tool" "$@"
