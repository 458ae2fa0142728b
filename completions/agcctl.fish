# fish completion for agcctl. Where agcctl offers nothing, file names are completed.
function __agcctl_offers
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    command agcctl --complete $words[2..-1] "$typed" 2>/dev/null | string match '*'
end
complete -c agcctl -n '__agcctl_offers >/dev/null' -f -a '(__agcctl_offers)'
