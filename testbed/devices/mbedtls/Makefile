# make OUT=folder   builds mbedtls-BOARD.elf and mbedtls-BOARD.bin there, for each board
# make lint         runs cppcheck

MBEDTLS ?= /usr/src/mbedtls

NAME := mbedtls
SOURCES := transport_tls.c
LIBRARY_SOURCES := $(patsubst %,$(MBEDTLS)/library/%.c,aes asn1parse asn1write base64 bignum \
	bignum_core cipher cipher_wrap constant_time ecdh ecdsa ecp ecp_curves gcm hmac_drbg md \
	memory_buffer_alloc oid pem pk pk_ecc pk_wrap pkparse platform platform_util sha256 \
	ssl_ciphersuites ssl_client ssl_msg ssl_tls ssl_tls12_client x509 x509_crt)
LIBRARY_FLAGS := -isystem $(MBEDTLS)/include -DMBEDTLS_CONFIG_FILE='"tls_config.h"'

include ../lwip/firmware.mk
