# make OUT=folder   builds lwip-BOARD.elf and lwip-BOARD.bin there, for each board
# make lint         runs cppcheck

NAME := lwip
SOURCES := transport_plain.c

include firmware.mk
