# shellcheck shell=sh
# Set-up shared by the scripts in bin/: system programs, then .venv. The caller sets $root to the checkout.
# All of it speaks on stderr, which leaves stdout to the command that follows.

: "${root:?}"
venv=$root/.venv

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null 2>&1
}

# package_of MANAGER PROGRAM
package_of() {
    case $1:$2 in
    *:bwrap) echo bubblewrap ;;
    apt-get:ssh) echo openssh-client ;;
    dnf:ssh) echo openssh-clients ;;
    apt-get:sshd | dnf:sshd) echo openssh-server ;;
    *:ssh | *:sshd) echo openssh ;;
    pacman:gh) echo github-cli ;;
    dnf:shellcheck) echo ShellCheck ;;
    apt-get:python3) echo python3 python3-venv ;;
    pacman:python3 | brew:python3) echo python ;;
    *) echo "$2" ;;
    esac
}

package_manager() {
    for manager in apt-get dnf pacman brew; do
        has "$manager" && echo "$manager" && return
    done
    return 1
}

# install_programs PROGRAM...: name the command, ask if someone is there to answer, and run it.
install_programs() (
    manager=$(package_manager) ||
        fail "missing: $*. There is no apt, dnf, pacman or Homebrew here: install by hand, then run this again."
    packages=$(for program; do printf ' %s' "$(package_of "$manager" "$program")"; done)
    sudo=
    if [ "$manager" != brew ] && [ "$(id -u)" != 0 ]; then
        has sudo || fail "missing: $*. There is no sudo here: have root install$packages, then run this again."
        sudo=sudo
    fi
    case $manager in
    apt-get | dnf) install="${sudo:+$sudo }$manager install -y$packages" ;;
    pacman) install="${sudo:+$sudo }pacman -S --needed --noconfirm$packages" ;;
    brew) install="brew install$packages" ;;
    esac

    printf 'Missing: %s\nInstalling with: %s\n' "$*" "$install" >&2
    if [ -t 0 ] && [ -t 2 ]; then
        printf 'Go ahead? [Y/n] ' >&2
        read -r answer || answer=n
        case $answer in
        '' | [Yy] | [Yy][Ee][Ss]) ;;
        *) echo "Nothing was installed. Install$packages, then run this again." >&2 && exit 2 ;;
        esac
    fi
    export DEBIAN_FRONTEND=noninteractive
    if [ "$manager" = apt-get ]; then
        # One unreachable source fails the update, yet the others may have all that is needed.
        $sudo apt-get update -qq </dev/null >&2 || true
    fi
    $install </dev/null >&2 || fail "\`$install\` failed. Install$packages by hand, then run this again."
)

# need_programs PROGRAM...: install those that are not on PATH.
need_programs() (
    missing=$(for program; do has "$program" || echo "$program"; done)
    # shellcheck disable=SC2086 # one word for each program
    [ -z "$missing" ] || install_programs $missing
)

# Debian leaves ensurepip, without which there is no virtualenv, to a package of its own.
find_python() {
    for python in python3 python3.15 python3.14 python3.13 python3.12 python3.11 /usr/bin/python3; do
        "$python" -I -c 'import ensurepip, sqlite3, sys; assert sys.version_info >= (3, 11); print(sys.executable)' \
            2>/dev/null </dev/null && return
    done
    return 1
}

# What .venv was made from. It holds the checkout's path, so a moved checkout needs a new one too.
venv_recipe() {
    { echo "$root" && cat "$root/pyproject.toml" "$root"/packaging/*.txt; } | cksum
}

# venv_has run|dev
venv_has() {
    [ -x "$venv/bin/python" ] && [ "$(cat "$venv/installed-$1" 2>/dev/null)" = "$(venv_recipe)" ]
}

# need_venv run|dev: the libraries that git-paw runs on, or those and the test tools.
need_venv() (
    venv_has "$1" && exit
    if ! python=$(find_python); then
        install_programs python3 || exit
        hash -r
        python=$(find_python) || fail "Python 3.11 or later is needed, with venv and sqlite3. Put one on PATH."
    fi
    mkdir -p "$root/.cache" || exit
    exec 9>"$root/.cache/venv.lock"
    "$python" -I -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)' # held until this subshell ends; macOS has no flock(1)
    venv_has "$1" && exit

    echo "Installing git-paw's Python libraries into $venv" >&2
    cd "$root" || exit
    # pip's own script fails once the checkout has moved or its Python has gone.
    "$venv/bin/pip" --version >/dev/null 2>&1 || "$python" -m venv --clear "$venv" >&2 ||
        fail "could not create $venv."
    project=.
    [ "$1" = run ] || project='.[dev]'
    "$venv/bin/python" -m pip install --disable-pip-version-check --prefer-binary --editable "$project" \
        -c packaging/core.txt -c packaging/mcp.txt -c packaging/dev.txt </dev/null >.cache/pip.log 2>&1 || {
        tail -n 15 .cache/pip.log >&2
        fail "pip could not install the libraries. Its full output is in $root/.cache/pip.log."
    }
    for kind in run "$1"; do venv_recipe >"$venv/installed-$kind"; done
)
