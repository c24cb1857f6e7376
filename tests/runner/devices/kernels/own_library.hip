// As sources for hiprtc are written, since that has no standard library.
typedef signed long long int64_t;
typedef __hip_internal::uint64_t uint64_t;
typedef char int8_t;

namespace std {

template <class T>
struct remove_reference {
  typedef T type;
};
template <class T>
struct remove_reference<T&> {
  typedef T type;
};
template <class T>
using remove_reference_t = typename remove_reference<T>::type;

template <class T>
struct numeric_limits {
  static constexpr __device__ T max() { return 40; }
};

}  // namespace std

using namespace std;

extern "C" __global__ void own(int8_t* out) {
  const remove_reference_t<int64_t&> most = std::numeric_limits<int64_t>::max();
  *out = most + sizeof(uint64_t) / 4;
}
