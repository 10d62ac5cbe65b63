/* The decoder's own table of common instructions, against Zydis. */
#include "support/support.h"

#include "sites/arch/decode.h"

static bool are_same(const struct instruction *a, const struct instruction *b)
{
    return a->target == b->target && a->length == b->length && a->opening == b->opening &&
           a->kind == b->kind && a->relative == b->relative && a->detail == b->detail &&
           a->flags == b->flags;
}

static void compare(struct decoder *decoder, const uint8_t *bytes, size_t size)
{
    struct instruction quick = {0}, slow = {0};
    const bool agree = decode_instruction(decoder, bytes, size, 0x1000, &quick) ==
                       decode_without_table(decoder, bytes, size, 0x1000, &slow);
    if (!agree || !are_same(&quick, &slow))
        cr_assert_fail("they differ on %02x %02x %02x %02x %02x, of %zu bytes", bytes[0], bytes[1],
                       bytes[2], bytes[3], bytes[4], size);
}

/* The REX prefix, the SIB byte and the size take turns, so that each meets every opcode. */
Test(sites_decode, the_table_agrees_with_zydis_on_every_opcode_and_modrm)
{
    struct decoder *decoder = decoder_new(0);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (uint32_t form = 0; form < 1U << 18; form++) {
        uint8_t bytes[16];
        for (size_t i = 0; i < sizeof bytes; i += sizeof(uint32_t))
            memcpy(bytes + i, &(uint32_t){g_rand_int(random)}, sizeof(uint32_t));
        uint8_t *next = bytes;
        if (form >> 17 & 1)
            *next++ = 0x40 | (bytes[15] & 0xf);
        if (form >> 16 & 1)
            *next++ = 0x0f;
        *next++ = (uint8_t)(form >> 8);
        *next = (uint8_t)form;
        compare(decoder, bytes, bytes[14] % 8 ? sizeof bytes : bytes[13] % sizeof bytes);
    }
    decoder_free(decoder);
}
