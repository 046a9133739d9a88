# shellcheck shell=bash
# bash completion for kprobe and ktrace, which work the candidates out themselves.

_kprobe_tools() {
  local quote text words answer
  # xargs splits words as the shell does, and runs nothing in them. The _ keeps an empty last word.
  for quote in '' "'" '"'; do
    text=$(xargs printf '%s\n' <<<"${COMP_LINE:0:COMP_POINT}_$quote" 2>/dev/null) && break
  done
  mapfile -t words <<<"${text%_}"
  mapfile -t answer < <("$1" --complete "${words[@]:1}" 2>/dev/null)
  COMPREPLY=("${answer[@]:2}")
  ((COMP_TYPE == 63)) && return # They are only listed.

  # Readline replaces $2, which starts after the last quote, colon or the like.
  COMPREPLY=("${COMPREPLY[@]/#/"${answer[1]}"}")
  COMPREPLY=("${COMPREPLY[@]#"${words[-1]%"$2"}"}")
  if [[ ${answer[0]} == open && ${#COMPREPLY[@]} == 1 ]]; then
    # After a single candidate, readline would close the quote.
    COMPREPLY+=("${COMPREPLY[0]} ")
  fi
}

complete -o default -F _kprobe_tools kprobe ktrace
