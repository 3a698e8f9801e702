# shellcheck shell=bash
# Bash completion for miopen-cache. It reads the command's own --help, so it knows whatever the command knows.

_miopen_cache_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# _miopen_cache_value NAME HELP: completes a value that --help calls NAME and explains with HELP.
_miopen_cache_value() {
	case $1 in
	MODE | LEVEL | KIND | WITH) _miopen_cache_offer "$(sed -E 's/\([^)]*\)|,| or / /g; s/.*: //' <<<"$2")" ;;
	*'|'*) _miopen_cache_offer "${1//|/ }" ;;
	USER) mapfile -t COMPREPLY < <(compgen -u -- "$cur") ;;
	*DIR*) _filedir -d ;;
	*PATH* | *FILE* | LIB) _filedir ;;
	esac
}

_miopen_cache() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword split
	local program=${1/#\~\//$HOME/} help operands at
	_init_completion -s || return

	if ((cword == 1)); then
		_miopen_cache_offer "$("$program" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
			--help --version"
		return
	fi
	help=$("$program" help "${words[1]}" 2>/dev/null) || return
	operands=${help%%$'\n'*}
	operands=${operands#*"[OPTION]..."}

	# COMP_WORDS, as _command_offset counts in those.
	for ((at = 2; at < COMP_CWORD; at++)); do
		[[ ${COMP_WORDS[at]} == -- ]] || continue
		if [[ $operands == *'-- '* ]]; then
			_command_offset $((at + 1))
		else
			_miopen_cache_value "$operands"
		fi
		return
	done

	local takes_value=$'\n'"  $prev"$' ([A-Z]+|[a-z]+[|][a-z]+) +([^\n]*)'
	if [[ $prev =~ ^--[a-z_-]+$ && $help =~ $takes_value ]]; then
		_miopen_cache_value "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}"
	elif [[ $cur == -* || $operands != *[A-Z]* || $operands == *'[-- '* ]]; then
		_miopen_cache_offer "$(sed -n '/^Options:/,/^$/s/^  \(--[a-z_-]*\).*/\1/p' <<<"$help") --help"
	elif [[ $operands == *'-- '* ]]; then
		_miopen_cache_offer --
	else
		_miopen_cache_value "$operands"
	fi
}

complete -F _miopen_cache miopen-cache
