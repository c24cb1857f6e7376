// Making textures and surfaces.
#include "textures.hpp"

#include "allocations.hpp"
#include "device.hpp"

namespace hipclaim {
namespace {

// Its address is null if the resource is none.
Image image_of(const hipResourceDesc& resource) {
  if (resource.resType == hipResourceTypeArray && Arrays::has(resource.res.array.array)) {
    const hipArray& array = *resource.res.array.array;
    return {array.address,
            array.channels,
            {array.extent.width, array.rows(), array.slices()},
            array.row_bytes()};
  }
  const auto& rows = resource.res.pitch2D;
  const auto& line = resource.res.linear;
  if (resource.resType == hipResourceTypePitch2D && rows.pitchInBytes % pitch_alignment == 0)
    return {static_cast<char*>(rows.devPtr),
            rows.desc,
            {rows.width, rows.height, 1},
            rows.pitchInBytes};
  if (resource.resType != hipResourceTypeLinear || !channel_count(line.desc)) return {};
  const size_t texels = line.sizeInBytes / (line.desc.x / 8 * channel_count(line.desc));
  return {static_cast<char*>(line.devPtr), line.desc, {texels, 1, 1}, line.sizeInBytes};
}

template <class Handle>
hipError_t make_image(Handle* made, const hipResourceDesc* resource,
                      const hipTextureDesc* sampling) {
  if (!has_images(architecture())) return hipErrorNotSupported;  // As on such a GPU.
  if (!made || !resource || !sampling) return hipErrorInvalidValue;
  if (sampling->sRGB) return unsupported("sRGB textures");
  Image image = image_of(*resource);
  const bool is_aligned = reinterpret_cast<uintptr_t>(image.address) % pitch_alignment == 0;
  if (!live_allocation_at(image.address) || !is_aligned || !channel_count(image.channels) ||
      !image.size[0] || !image.size[1])
    return hipErrorInvalidValue;
  image.resource = *resource;
  image.sampling = *sampling;
  return give(made, reinterpret_cast<Handle>(Images::create(image)));
}

template <class Body>
hipError_t on_image(void* handle, Body body) {
  return api([&] {
    return Images::has(handle) ? body(*static_cast<Image*>(handle)) : hipErrorInvalidValue;
  });
}

hipError_t destroy_image(void* handle) {
  return handle ? on_image(handle, [](Image& image) { return Images::destroy(&image); })
                : hipSuccess;
}

}  // namespace
}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipCreateTextureObject(hipTextureObject_t* texture, const hipResourceDesc* resource,
                                  const hipTextureDesc* sampling, const hipResourceViewDesc* view) {
  return api([&] {
    return view ? unsupported("views of textures") : make_image(texture, resource, sampling);
  });
}

hipError_t hipCreateSurfaceObject(hipSurfaceObject_t* surface, const hipResourceDesc* resource) {
  const hipTextureDesc plain{};
  return api([&] { return make_image(surface, resource, &plain); });
}

hipError_t hipDestroyTextureObject(hipTextureObject_t texture) { return destroy_image(texture); }
hipError_t hipDestroySurfaceObject(hipSurfaceObject_t surface) { return destroy_image(surface); }

hipError_t hipGetTextureObjectResourceDesc(hipResourceDesc* resource, hipTextureObject_t texture) {
  return on_image(texture, [&](const Image& image) { return give(resource, image.resource); });
}

hipError_t hipGetTextureObjectTextureDesc(hipTextureDesc* sampling, hipTextureObject_t texture) {
  return on_image(texture, [&](const Image& image) { return give(sampling, image.sampling); });
}
