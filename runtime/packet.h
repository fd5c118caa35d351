// Reading and writing a frame's bytes, at any alignment and in the order in which they lie.
#pragma once

#include <stddef.h>
#include <string.h>

#include "arithmetic.h"
#include "port.h"
#include "ring.h"

// An odd size is read as the next larger type and masked. That reads at most 3 bytes too many,
// which are still in the buffer's slot. Six bytes are stored in two parts, or gcc takes them
// through the stack.
#define NF_ACCESSORS(size, type)                                                                   \
    NF_INLINE type nf_load##size(const uint8_t *at) {                                              \
        type value = 0;                                                                            \
        memcpy(&value, at, sizeof value);                                                          \
        return (type)(value & (UINT64_MAX >> (64 - 8 * (size))));                                  \
    }                                                                                              \
    NF_INLINE void nf_store##size(uint8_t *at, type value) {                                       \
        const uint32_t low = (uint32_t)value, high = (uint32_t)((uint64_t)value >> 32);            \
        if ((size) == 6) {                                                                         \
            memcpy(at, &low, 4);                                                                   \
            memcpy(at + 4, &high, 2);                                                              \
        } else {                                                                                   \
            memcpy(at, &value, size);                                                              \
        }                                                                                          \
    }

NF_ACCESSORS(1, uint8_t)
NF_ACCESSORS(2, uint16_t)
NF_ACCESSORS(3, uint32_t)
NF_ACCESSORS(4, uint32_t)
NF_ACCESSORS(5, uint64_t)
NF_ACCESSORS(6, uint64_t)
NF_ACCESSORS(7, uint64_t)
NF_ACCESSORS(8, uint64_t)

// A frame's start is an offset from its buffer, and wraps below zero into the headroom.
// Lengths are narrowed, or gcc would warn of huge ones on paths that no frame takes.
NF_INLINE void nf_zero(uint8_t *base, uint64_t start, uint64_t length) {
    memset(base + (int64_t)start, 0, (uint32_t)length);
}

NF_INLINE void nf_move(uint8_t *base, uint64_t to, uint64_t from, uint64_t length) {
    memmove(base + (int64_t)to, base + (int64_t)from, (uint32_t)length);
}

NF_INLINE bool nf_same(const uint8_t *base, uint64_t start, const uint8_t *other,
                       uint64_t other_start, uint64_t length) {
    return memcmp(base + (int64_t)start, other + (int64_t)other_start, (uint32_t)length) == 0;
}

NF_INLINE uint8_t *nf_copy_data(const struct nf_buffer *copy, const uint8_t *base, uint64_t start,
                                uint64_t length) {
    memcpy(copy->data + (int64_t)start, base + (int64_t)start, length);
    return copy->data;
}

NF_INLINE uint64_t nf_copy_address(const struct nf_buffer *copy) {
    return copy->address;
}

NF_INLINE void nf_send(struct nf_output *output, size_t slot, uint64_t length) {
    nf_tx_set_length(&output->ring[slot], length);
    output->sent++;
}

NF_INLINE bool nf_surely_fits(const struct nf_output *output, uint64_t length) {
    return (uint32_t)length <= output->mtu + NF_MIN_FRAME;
}

NF_INLINE bool nf_too_long(uint32_t mtu, const uint8_t *base, uint64_t start, uint64_t length) {
    if (NF_LIKELY(length <= mtu + NF_MIN_FRAME)) return false;
    return nf_mtu_needed(base + (int64_t)start, (uint32_t)length, (uint32_t)length) > mtu;
}
