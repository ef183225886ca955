/* HTTP's transport over Mbed TLS. It checks the server's chain and name, but not its dates. */

#include "transport.h"

#include <string.h>

#include "cortex_m3.h"
#include "mbedtls/hmac_drbg.h"
#include "mbedtls/memory_buffer_alloc.h"
#include "mbedtls/ssl.h"
#include "provisioning.h"

#define HEAP_SIZE (34 * 1024)

PROVISIONED char ca_certificate[2048] = "The CA's certificate goes here, as PEM.";

static mbedtls_hmac_drbg_context generator;
static mbedtls_x509_crt authority;
static mbedtls_ssl_config config;
static mbedtls_ssl_context tls;

static void require(int result, const char *step)
{
    if (result != 0) {
        console_log("tls: error -0x%04x", (unsigned)-result);
        panic(step);
    }
}

static int send_record(void *context, const unsigned char *bytes, size_t length)
{
    (void)context;
    int sent = socket_send(bytes, length);
    if (sent == SOCKET_ENDED) {
        return MBEDTLS_ERR_SSL_CONN_EOF;
    }
    return sent == SOCKET_WAIT ? MBEDTLS_ERR_SSL_WANT_WRITE : sent;
}

static int receive_record(void *context, unsigned char *bytes, size_t capacity)
{
    (void)context;
    int received = socket_receive(bytes, capacity);
    if (received == SOCKET_ENDED) {
        return MBEDTLS_ERR_SSL_CONN_EOF;
    }
    return received == SOCKET_WAIT ? MBEDTLS_ERR_SSL_WANT_READ : received;
}

/* Turns what Mbed TLS returned into what transport.h promises. */
static int translate(int result)
{
    switch (result) {
    case MBEDTLS_ERR_SSL_WANT_READ:
    case MBEDTLS_ERR_SSL_WANT_WRITE:
        return SOCKET_WAIT;
    case 0:
    case MBEDTLS_ERR_SSL_CONN_EOF:
    case MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY:
        return SOCKET_ENDED;
    case MBEDTLS_ERR_X509_CERT_VERIFY_FAILED:
        console_log("tls: certificate refused, flags 0x%x",
                    (unsigned)mbedtls_ssl_get_verify_result(&tls));
        return SOCKET_ENDED;
    default:
        if (result > 0) {
            return result;
        }
        console_log("tls: error -0x%04x", (unsigned)-result);
        return SOCKET_ENDED;
    }
}

static void load_authority(void)
{
    char pem[sizeof ca_certificate];
    provisioning_read_text(pem, ca_certificate, sizeof pem);
    mbedtls_x509_crt_init(&authority);
    require(mbedtls_x509_crt_parse(&authority, (const unsigned char *)pem, strlen(pem) + 1),
            "ca_certificate holds no P-256 certificate");
}

void transport_init(const uint8_t mac[6])
{
    static unsigned char heap[HEAP_SIZE];
    mbedtls_memory_buffer_alloc_init(heap, sizeof heap);
    load_authority();

    /* NOT SECRET: these boards have no entropy. A product must seed this from its hardware RNG. */
    mbedtls_hmac_drbg_init(&generator);
    require(mbedtls_hmac_drbg_seed_buf(&generator, mbedtls_md_info_from_type(MBEDTLS_MD_SHA256),
                                       mac, 6),
            "seeding");

    mbedtls_ssl_config_init(&config);
    require(mbedtls_ssl_config_defaults(&config, MBEDTLS_SSL_IS_CLIENT,
                                        MBEDTLS_SSL_TRANSPORT_STREAM, MBEDTLS_SSL_PRESET_DEFAULT),
            "configuring TLS");
    mbedtls_ssl_conf_authmode(&config, MBEDTLS_SSL_VERIFY_REQUIRED);
    mbedtls_ssl_conf_ca_chain(&config, &authority, NULL);
    mbedtls_ssl_conf_rng(&config, mbedtls_hmac_drbg_random, &generator);

    mbedtls_ssl_init(&tls);
    require(mbedtls_ssl_setup(&tls, &config), "setting up TLS");
    mbedtls_ssl_set_bio(&tls, NULL, send_record, receive_record, NULL);
}

void transport_open(const char *host)
{
    require(mbedtls_ssl_set_hostname(&tls, host), "naming the server");
    socket_open(host, 443);
}

/* The first write does the handshake. */
int transport_send(const void *bytes, size_t length)
{
    return translate(mbedtls_ssl_write(&tls, bytes, length));
}

int transport_receive(void *bytes, size_t capacity)
{
    return translate(mbedtls_ssl_read(&tls, bytes, capacity));
}

void transport_close(void)
{
    mbedtls_ssl_close_notify(&tls);
    socket_close();
    require(mbedtls_ssl_session_reset(&tls), "resetting TLS");
}
