/* Three threads use OpenSSL, which keeps data among its code, and one SQLite connection. */
/* Build with: -lcrypto -lsqlite3 */
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

static sqlite3 *database;

static void require(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "%s failed\n", what);
        exit(1);
    }
}

static void store_digest(const char *name, const unsigned char *bytes, size_t size)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    size_t length;
    sqlite3_stmt *insert;
    require(EVP_Q_digest(NULL, name, NULL, bytes, size, digest, &length), name);
    sqlite3_prepare_v2(database, "insert into digests values (?)", -1, &insert, NULL);
    sqlite3_bind_blob(insert, 1, digest, (int)length, SQLITE_STATIC);
    require(sqlite3_step(insert) == SQLITE_DONE, "insert");
    sqlite3_finalize(insert);
}

static void *work(void *seed)
{
    const unsigned char key[32] = {(unsigned char)(size_t)seed};
    const EVP_CIPHER *const ciphers[] = {EVP_aes_256_gcm(), EVP_aes_128_cbc(), EVP_chacha20()};
    unsigned char text[4096] = {0};
    for (size_t i = 0; i < 3; i++) {
        int length;
        EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
        require(EVP_EncryptInit(context, ciphers[i], key, key) &&
                    EVP_EncryptUpdate(context, text, &length, text, sizeof text),
                "encryption");
        EVP_CIPHER_CTX_free(context);
        store_digest((const char *[]){"SHA256", "SHA512", "SHA3-256"}[i], text, sizeof text);
    }
    EC_GROUP *curve = EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1);
    EC_POINT *point = EC_POINT_new(curve);
    BIGNUM *scalar = BN_bin2bn(text, 31, NULL);
    require(EC_POINT_mul(curve, point, scalar, NULL, NULL, NULL), "multiplication");
    store_digest("SHA1", text,
                 EC_POINT_point2oct(curve, point, POINT_CONVERSION_COMPRESSED, text, 64, NULL));
    BN_free(scalar);
    EC_POINT_free(point);
    EC_GROUP_free(curve);
    return NULL;
}

static int print_row(void *unused, int count, char **values, char **names)
{
    (void)unused, (void)count, (void)names;
    return puts(values[0]) < 0;
}

int main(void)
{
    pthread_t threads[3];
    require(sqlite3_open(":memory:", &database) == SQLITE_OK, "open");
    sqlite3_exec(database, "create table digests (value blob primary key)", NULL, NULL, NULL);
    for (size_t i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return sqlite3_exec(database, "select hex(value) from digests order by 1", print_row, NULL,
                        NULL);
}
