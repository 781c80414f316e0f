#!/bin/sh
# Prepares a fresh 64-bit Raspberry Pi OS for `marcnet deploy`. It needs no internet, and
# repeating it is harmless. From the laptop:
#
#   marcnet example prepare-pi > prepare-pi.sh && scp prepare-pi.sh pi@car3.local:
#   ssh -t pi@car3.local 'sudo sh prepare-pi.sh && sudo reboot'
set -eu

fail() {
    echo "prepare-pi: $1" >&2
    exit 1
}

user=${SUDO_USER:-root}
if [ "$(id -u)" != 0 ] || [ "$user" = root ]; then
    fail "run this with sudo, as the user who will run the agents"
fi
[ "$(getconf LONG_BIT)" = 64 ] || fail "this system is 32-bit; install the 64-bit Raspberry Pi OS"
python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    fail "marcnet needs Python 3.11 or later; install Raspberry Pi OS Bookworm or later"

# The motor board's serial port.
usermod -aG dialout -- "$user"

# Agents start at boot, and outlive a logout.
loginctl enable-linger -- "$user"

# Wi-Fi power saving holds packets back.
mkdir -p /etc/NetworkManager/conf.d
printf '[connection]\nwifi.powersave=2\n' >/etc/NetworkManager/conf.d/marcnet-wifi.conf

echo "Ready for marcnet after a reboot."
