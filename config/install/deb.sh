#!/usr/bin/env bash
# Packs the program and its files as a Debian package. Run from the top of the checkout. The
# maintainer is whoever builds it: DEBFULLNAME and DEBEMAIL, or else the login.
#
#   deb.sh PROGRAM FOLDER
set -euo pipefail
umask 022
program=$1 folder=$(realpath "$2")
here=$(dirname "$0")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
root=$scratch/debian/queryfs

"$here/files.sh" install "$root" /usr "$program" > /dev/null
strip --remove-section=.comment "$root/usr/bin/queryfs"
gzip -9n "$root"/usr/share/man/man?/*
cat "$here/copyright" /usr/share/doc/llvm-19-dev/copyright > "$root/usr/share/doc/queryfs/copyright"

version=$("$program" --version)
version=${version#queryfs }
cat - "$here/control" > "$scratch/debian/control" << END
Source: queryfs
Maintainer: ${DEBFULLNAME:-$(id -un)} <${DEBEMAIL:-$(id -un)@$(uname -n)}>
END
cat > "$scratch/debian/changelog" << END
queryfs ($version) unstable; urgency=medium

  * Built from source with "make deb".

 -- $(sed -n 's/^Maintainer: //p' "$scratch/debian/control")  $(date -R)
END
gzip -9n < "$scratch/debian/changelog" > "$root/usr/share/doc/queryfs/changelog.gz"

# dpkg's tools take this folder for a source package.
cd "$scratch"
mkdir "$root/DEBIAN"
(cd "$root" && find usr -type f -exec md5sum {} + | sort -k 2 > DEBIAN/md5sums)
dpkg-shlibdeps "$root/usr/bin/queryfs"
dpkg-gencontrol -P"$root"
dpkg-deb -Zgzip --root-owner-group --build "$root" "$folder"
