# SPDX-License-Identifier: BSD-3-Clause
# Completion for dpv. It reads commands and flags from --help, so that the two cannot differ.
# shellcheck shell=bash

_dpv_commands() {
	sed -nE 's/^  ([a-z]+)  .*/\1/p' <<<"$1"
}

# A flag's values are in its prose, so only those that are single words are listed here.
_dpv_values() {
	case $1 in
	-c | --connection) echo RC UC UD RD XRC SRD RAW ;;
	-m | --mtu) [[ $2 = net ]] || echo 256 512 1024 2048 4096 ;;
	--io) echo uring threads ;;
	--link) echo memif host tap af_packet ;;
	--log) echo off error warning info debug ;;
	--op) echo send write read fetch-add cmp-swap ;;
	--port | --uplink) echo host "$(ls /sys/class/net)" ;;
	--progress) echo auto caller dedicated ;;
	--user) compgen -u ;;
	esac
}

# With no words to offer, bash completes file names.
_dpv() {
	local current=$2 previous=$3 command=("${1/#\~/$HOME}") help words i

	help=$("${command[@]}" --help 2>/dev/null) || return
	for ((i = 1; i < COMP_CWORD; i++)); do
		_dpv_commands "$help" | grep -qxF -- "${COMP_WORDS[i]}" || break
		command+=("${COMP_WORDS[i]}")
		help=$("${command[@]}" --help 2>/dev/null)
	done
	for (( ; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} = -- && ${command[1]-} = run ]]; then
			if declare -F _command_offset >/dev/null; then
				_command_offset $((i + 1))
			fi
			return
		fi
	done

	if [[ $current = -* ]]; then
		words=$(grep -E '^(usage:| {2,6}-| +dpv )' <<<"$help" | grep -oE -- '--[a-z][a-z-]*')
	elif ((${#command[@]} == COMP_CWORD)); then
		words=$(_dpv_commands "$help")
	else
		words=$(_dpv_values "$previous" "${command[1]-}")
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current" | sort -u)
}

complete -o default -F _dpv dpv
