ARG BASE=debian:trixie-slim
FROM $BASE

# A C compiler and linter for the Cortex-M3, and the sources of lwIP and Mbed TLS in /usr/src.
# dpkg is told to leave out C++ and the libraries for other CPUs, which are 900 MB. cppcheck is
# unpacked rather than installed, since only its HTML report needs the Python that it depends on.
RUN printf '%s\n' \
      'path-exclude=/usr/lib*/gcc/arm-none-eabi/*/cc1plus' \
      'path-exclude=/usr/lib*/gcc/arm-none-eabi/*/lto1' \
      'path-exclude=/usr/lib/gcc/arm-none-eabi/*/plugin/*' \
      'path-exclude=/usr/share/locale/*' \
      'path-exclude=/usr/bin/arm-none-eabi-lto-dump' \
      'path-exclude=/usr/lib/*arm-none-eabi/*.[ao]' \
      'path-include=/usr/lib/*arm-none-eabi/*/thumb/v7-m/nofp/*' \
      > /etc/dpkg/dpkg.cfg.d/cortex-m3-only \
 && echo 'deb-src http://deb.debian.org/debian trixie main' > /etc/apt/sources.list.d/src.list \
 && apt-get update \
 && apt-get install --yes --no-install-recommends \
      gcc-arm-none-eabi libnewlib-arm-none-eabi make libtinyxml2-11 dpkg-dev \
 && cd "$(mktemp -d)" \
 && apt-get download cppcheck \
 && dpkg --extract cppcheck_*.deb / \
 && apt-get source lwip mbedtls \
 && mkdir /usr/src/lwip /usr/src/mbedtls \
 && mv lwip-*/src /usr/src/lwip \
 && mv mbedtls-*/include mbedtls-*/library /usr/src/mbedtls \
 && apt-get purge --yes --autoremove dpkg-dev \
      -o APT::AutoRemove::RecommendsImportant=false -o APT::AutoRemove::SuggestsImportant=false \
 && apt-get clean \
 && rm -rf "$PWD" /var/lib/apt/lists/*
