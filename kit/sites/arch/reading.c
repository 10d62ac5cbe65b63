#include "reading.h"

#include <Zydis/Zydis.h>

static uint8_t instruction_of(ZydisMnemonic mnemonic)
{
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_RDTSC:
        return INSTRUCTION_RDTSC;
    case ZYDIS_MNEMONIC_RDTSCP:
        return INSTRUCTION_RDTSCP;
    case ZYDIS_MNEMONIC_RDRAND:
    case ZYDIS_MNEMONIC_RDSEED:
        return INSTRUCTION_RDRAND;
    case ZYDIS_MNEMONIC_RDPID:
        return INSTRUCTION_RDPID;
    default:
        return INSTRUCTION_NONE;
    }
}

struct reading_note decode_reading(const uint8_t *bytes, size_t length)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, length, &decoded)))
        return (struct reading_note){INSTRUCTION_NONE, 0, 0};
    return (struct reading_note){instruction_of(decoded.mnemonic),
                                 (uint8_t)(decoded.raw.rex.B << 3 | decoded.raw.modrm.rm),
                                 decoded.operand_width / 8};
}
