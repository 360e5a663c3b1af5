#!/usr/bin/env bash
# Builds queryfs for another system, and runs the unit tests and the SQL cases there. Needs root. Each
# system's packages are fetched once, into FOLDER.
#
#   run.sh FOLDER debian13   in a chroot, with that release's own compilers and libraries
#   run.sh FOLDER aarch64    cross-compiled against Debian 12 for arm64, and run under qemu-user
set -euo pipefail
folder=$(realpath -m "$1")/$2
system=$2
cd "$(dirname "$0")/../.."
root=$folder/root

# make_root MMDEBSTRAP-ARGUMENT...
make_root() {
    [[ ! -e $folder/has-root ]] || return 0
    rm -rf "$root" && mkdir -p "$folder"
    mmdebstrap --quiet "$@" "$root"
    touch "$folder/has-root"
}

unit_tests() {
    find tests/{config,mem,spill,engine} -name '*.c' | sed 's/^tests\///; s/\.c$//' | sort
}

# build_and_test BUILD MAKE-ARGUMENT...: `inside` runs a command of the build, and `target` a built program.
build_and_test() {
    local build=$1 programs program
    mapfile -t programs < <(unit_tests)
    inside make -j"${JOBS:-1}" BUILD="$build" CUDA=no "${@:2}" \
        "$build/queryfs" "$build/tools/sqltest" "${programs[@]/#/$build/}"
    for program in "${programs[@]}"; do
        echo "TEST $program"
        target "$build/$program" | { grep -v '^TAP version\|^ok \|^#\|^1\.\.' || true; }
    done
    target "$build/tools/sqltest" tests/engine/*/*.test
    target "$build/tools/sqltest" --sample 0/4 -o engine.compiler=llvm tests/engine/*/*.test
    target "$build/queryfs" run docs/demo/data -o "storage.dir=$build/storage" 'select count(*) from sailings'
}

mapfile -t packages < <(tests/scripts/setup.sh list)
case $system in
debian13)
    make_root --variant=apt --include="make ${packages[*]}" trixie
    mkdir -p "$root/source" "$root/build"
    # The mounts end with the namespace.
    inside() {
        # shellcheck disable=SC2016
        unshare --mount sh -ec 'mount --bind -o ro . "$0/source"; mount -t proc proc "$0/proc"
            exec chroot "$0" env -i -C /source PATH=/usr/bin HOME=/root "$@"' "$root" "$@"
    }
    target() { inside "$@"; }
    build_and_test /build
    ;;
aarch64)
    mapfile -t libraries < <(printf '%s\n' "${packages[@]}" | grep -e '-dev$')
    make_root --variant=extract --architectures=arm64 --include="${libraries[*]}" bookworm
    # shellcheck disable=SC2016
    find "$root/usr/lib" -lname '/*' -exec sh -c 'ln -sfnr "$0$(readlink "$1")" "$1"' "$root" {} \;
    # LLVM's libraries are the target's, and its programs the host's.
    cat > "$folder/llvm-config" << END
#!/bin/sh
[ "\$1" != --bindir ] || exec llvm-config-19 --bindir
exec qemu-aarch64-static -L '$root' '$root/usr/lib/llvm-19/bin/llvm-config' "\$@"
END
    chmod +x "$folder/llvm-config"
    inside() { PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$root/usr/lib/aarch64-linux-gnu/pkgconfig:$root/usr/share/pkgconfig "$@"; }
    target() { qemu-aarch64-static -cpu neoverse-n1 -L "$root" "$@"; }
    # Debian's cross compiler would prefer its own copy of glibc to the root's.
    glibc="-isystem $root/usr/include/aarch64-linux-gnu -isystem $root/usr/include -B$root/usr/lib/aarch64-linux-gnu"
    build_and_test "$folder/build" LLVM_CONFIG="$folder/llvm-config" CC="aarch64-linux-gnu-gcc --sysroot=$root $glibc"
    ;;
*)
    echo "the systems are debian13 and aarch64" >&2
    exit 2
    ;;
esac
