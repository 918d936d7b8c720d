#!/usr/bin/env bash
# Runs the AVX-512 build on any x86-64 host. qemu lacks those instructions, so this boots Linux in
# Bochs, with the core's check as its only program. It takes some minutes.
# Needs Debian's bochs, bochs-term, bochsbios, vgabios, isolinux, syslinux-common, xorriso and cpio,
# with cmake and ninja on PATH.
set -euo pipefail
cd "$(dirname "$0")/../.."

cmake -S . -B build/bochs -G Ninja -DCMAKE_BUILD_TYPE=Release --log-level=WARNING \
  -DWIDEMARGIN_PYTHON=OFF -DCMAKE_EXE_LINKER_FLAGS='-static -s'
cmake --build build/bochs -- --quiet
cd build/bochs

if [ ! -f disc/vmlinuz ]; then
  apt-get download -qq "$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends/ {print $2}')"
  mkdir -p disc
  dpkg-deb --fsys-tarfile linux-image-*.deb | tar -xO --wildcards './boot/vmlinuz-*' >vmlinuz
  mv vmlinuz disc
fi
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 disc
echo check | cpio --quiet -o -H newc >disc/initrd
# Linux turns AVX off over the size that Bochs gives for the compact XSAVE formats.
options='console=ttyS0,115200 quiet mitigations=off noxsaves clearcpuid=xsavec'
echo "default /vmlinuz initrd=/initrd rdinit=/check WIDEMARGIN_ISA=avx512 $options" >disc/isolinux.cfg
xorriso -report_about SORRY -as mkisofs -o disc.iso -b isolinux.bin -no-emul-boot \
  -boot-load-size 4 -boot-info-table disc

cat >bochsrc <<'SETTINGS'
megs: 512
cpu: model=corei7_skylake_x, ips=200000000
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
display_library: term
com1: enabled=1, mode=file, dev=console.log
log: bochs.log
sound: driver=dummy
SETTINGS
: >console.log
echo continue >debugger.txt
TERM=vt100 timeout 1800 script -qec 'bochs -q -f bochsrc -rc debugger.txt' /dev/null \
  </dev/null >screen.log &
emulator=$!
trap 'kill $emulator' EXIT
# When its only program ends, Linux panics and gives the exit code.
until grep -q 'Kernel Offset' console.log; do
  kill -0 $emulator
  sleep 2
done
sed '/Kernel panic/q' console.log
grep -q 'checking avx512' console.log
grep -q 'exitcode=0x00000000' console.log
