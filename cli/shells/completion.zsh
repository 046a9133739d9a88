#compdef kprobe ktrace
# zsh completion for kprobe and ktrace, which work the candidates out themselves.

local -a answer suffix
answer=("${(@f)$(${(Q)words[1]} --complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
if (($#answer < 3)); then
  _files
  return
fi
[[ $answer[1] == open ]] && suffix=(-S '')
compset -p ${#answer[2]}
compadd -Q "${suffix[@]}" -- "${(@)answer[3,-1]}"
