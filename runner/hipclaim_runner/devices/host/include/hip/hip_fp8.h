#include <hipclaim/fp8.hpp>
