// A kernel's side of textures and surfaces: the device library's functions on images.
#include <math.h>

#include <array>

#include "operations/operation.hpp"
#include "textures.hpp"

namespace hipclaim {
namespace {

using Place = std::array<int64_t, 3>;

// Integers stay integers unless the texture normalizes them.
union Channel {
  float real;
  int32_t whole;
};

using Texel = std::array<Channel, 4>;

const Image& image_in(Call& call) {
  const Image* const image = call[0].as<const Image*>();
  if (!Images::has(image))
    fail(Status::illegal_access, {call.site()}, "a texture or surface is used that does not exist");
  return *image;
}

bool gives_reals(const Image& image) {
  return image.channels.f == hipChannelFormatKindFloat ||
         (image.sampling.readMode == hipReadModeNormalizedFloat && image.channels.x < 32);
}

// Null outside the image.
char* texel_bytes(Call& call, const Image& image, const Place& at, Access access) {
  for (int axis = 0; axis < 3; ++axis)
    if (uint64_t(at[axis]) >= image.size[axis]) return nullptr;
  const size_t size = image.channels.x / 8 * channel_count(image.channels);
  const char* const address =
      image.address + (at[2] * image.size[1] + at[1]) * image.row_bytes + at[0] * size;
  return static_cast<char*>(call.memory(reinterpret_cast<uintptr_t>(address), size, access));
}

Channel decoded(const Image& image, const char* bytes) {
  const int bits = image.channels.x;
  Channel made{};
  memcpy(&made, bytes, bits / 8);
  if (bits == 32) return made;
  if (image.channels.f == hipChannelFormatKindFloat)
    return {float(__builtin_bit_cast(_Float16, uint16_t(made.whole)))};
  const bool is_signed = image.channels.f == hipChannelFormatKindSigned;
  if (is_signed) made.whole = bits == 8 ? int8_t(made.whole) : int16_t(made.whole);
  if (!gives_reals(image)) return made;
  return {std::max(float(made.whole) / ((1 << (bits - is_signed)) - 1), -1.0f)};
}

// Outside the image it is zero, which is also the only border colour that AMD's runtime has.
Texel texel_at(Call& call, const Image& image, const Place& at) {
  Texel texel{};
  if (const char* bytes = texel_bytes(call, image, at, access::reads))
    for (int channel = 0; channel < channel_count(image.channels); ++channel)
      texel[channel] = decoded(image, bytes + channel * image.channels.x / 8);
  return texel;
}

int64_t addressed(const Image& image, int axis, double whole) {
  const int64_t size = image.size[axis], at = isnan(whole) ? 0 : std::clamp(whole, -0x1p40, 0x1p40);
  const hipTextureAddressMode mode = image.sampling.addressMode[axis];
  if (mode == hipAddressModeBorder) return at;
  if (mode == hipAddressModeClamp || !image.sampling.normalizedCoords)
    return std::clamp<int64_t>(at, 0, size - 1);
  const int64_t period = mode == hipAddressModeWrap ? size : 2 * size,
                within = (at % period + period) % period;
  return within < size ? within : period - 1 - within;
}

// The coordinates are the third operand. A layer follows them.
void sample(Call& call, int axes, bool is_layered) {
  const Image& image = image_in(call);
  const bool blends = image.sampling.filterMode == hipFilterModeLinear;
  if (blends && !gives_reals(image))
    call.refuse("linear filtering of a texture that gives integers");
  Texel& result = call.result().as<Texel>();
  for (int corner = 0; corner < (blends ? 1 << axes : 1); ++corner) {
    Place at{};
    float weight = 1;
    for (int axis = 0; axis < axes; ++axis) {
      const float scale = image.sampling.normalizedCoords ? image.size[axis] : 1;
      const float exact = call[2].as<float>(axis) * scale - (blends ? 0.5f : 0);
      const float part = roundf((exact - floorf(exact)) * 256) / 256;  // A GPU keeps eight bits.
      const bool is_next = corner >> axis & 1;
      at[axis] = addressed(image, axis, floor(exact) + is_next);
      weight *= is_next ? part : 1 - part;
    }
    if (is_layered) at[2] = std::clamp<float>(call[2].as<float>(axes), 0, image.size[2] - 1);
    const Texel texel = texel_at(call, image, at);
    if (!blends) result = texel;
    for (int channel = 0; blends && channel < 4; ++channel)
      result[channel].real += weight * texel[channel].real;
  }
}

Place place_in(Call& call, int axes) {
  Place at{};
  for (int axis = 0; axis < axes; ++axis) at[axis] = call[1].as<int>(axis);
  return at;
}

void load_texel(Call& call, int axes) {
  call.result().as<Texel>() = texel_at(call, image_in(call), place_in(call, axes));
}

void store_texel(Call& call, int axes) {
  const Image& image = image_in(call);
  const int size = image.channels.x / 8;
  char* const bytes = texel_bytes(call, image, place_in(call, axes), access::writes);
  for (int channel = 0; bytes && channel < channel_count(image.channels); ++channel) {
    Channel value = call[2].as<Channel>(channel);
    if (size == 2 && gives_reals(image))
      value.whole = __builtin_bit_cast(uint16_t, _Float16(value.real));
    memcpy(bytes + channel * size, &value, size);
  }
}

// These two are HSA's numbers, by which HIP's headers turn a surface's offset in bytes into texels.
void give_channel_type(Call& call) {
  const hipChannelFormatDesc& channels = image_in(call).channels;
  constexpr int signed_8 = 8, unsigned_8 = 11, half_less_one = 13;
  const int first[] = {signed_8, unsigned_8, half_less_one};
  call.result().as<int>() = first[channels.f] + channels.x / 16;
}

void give_channel_order(Call& call) {
  constexpr int r = 1, rg = 3, rgba = 8;
  const int count = channel_count(image_in(call).channels);
  call.result().as<int>() = count == 1 ? r : count == 2 ? rg : rgba;
}

}  // namespace

#define IMAGE_OPERATIONS(shape, axes)                                               \
  LOAD_OPERATION(ockl_image_sample_##shape) { sample(call, axes, false); }          \
  LOAD_OPERATION(ockl_image_load_##shape) { load_texel(call, axes); }               \
  STORE_OPERATION(ockl_image_store_##shape) { store_texel(call, axes); }            \
  LANE_OPERATION(ockl_image_channel_data_type_##shape) { give_channel_type(call); } \
  LANE_OPERATION(ockl_image_channel_order_##shape) { give_channel_order(call); }

IMAGE_OPERATIONS(1D, 1)
IMAGE_OPERATIONS(2D, 2)
IMAGE_OPERATIONS(3D, 3)
LOAD_OPERATION(ockl_image_load_1Db) { load_texel(call, 1); }
LOAD_OPERATION(ockl_image_sample_1Da) { sample(call, 1, true); }
LOAD_OPERATION(ockl_image_sample_2Da) { sample(call, 2, true); }

#undef IMAGE_OPERATIONS

}  // namespace hipclaim
