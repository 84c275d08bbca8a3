# shellcheck shell=bash
# Source this from bash or zsh, then run `build` as in any EDK II tree. EDK2_PATH selects an EDK II checkout.

tiercache_edksetup() {
  local root environment previous=${PACKAGES_PATH:-}
  root=$(cd "$(dirname "$1")" && pwd) || return
  if [ ! -f "$root/TierCachePkg/TierCachePkg.dec" ]; then
    echo "edksetup.sh: change to the TierCache checkout first." >&2
    return 1
  fi
  "$root/Scripts/bootstrap.sh" firmware || return
  environment=$(PYTHONPATH="$root/Scripts" python3 -m tiercache.dev.firmware --environment) || return
  eval "$environment"
  # Keep the caller's own packages, and add nothing when this is sourced again.
  case ":$previous:" in
    ::) ;;
    *":$PACKAGES_PATH:"*) PACKAGES_PATH=$previous ;;
    *) PACKAGES_PATH=$PACKAGES_PATH:$previous ;;
  esac
  echo "WORKSPACE is $root. Run 'build' for OVMF, or 'build -p TierCachePkg/TierCachePkg.dsc' for the drivers alone."
}

tiercache_edksetup "${BASH_SOURCE:-$0}"
