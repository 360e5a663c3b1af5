/* What maths.c needs of <math.h> when it is compiled for a card: the same functions, from NVIDIA's
 * libdevice. Their results may differ from the host's in the last two or three bits. */
#pragma once

#define M_PI 3.14159265358979323846
#define NAN __builtin_nan("")
#define isfinite __builtin_isfinite

#define OF_ONE(name) double name(double) __asm__("__nv_" #name)
#define OF_TWO(name) double name(double, double) __asm__("__nv_" #name)

OF_ONE(fabs);
OF_ONE(exp);
OF_ONE(log);
OF_ONE(sin);
OF_ONE(cos);
OF_ONE(tan);
OF_ONE(asin);
OF_ONE(acos);
OF_ONE(atan);
OF_ONE(sinh);
OF_ONE(cosh);
OF_ONE(tanh);
OF_ONE(asinh);
OF_ONE(acosh);
OF_ONE(atanh);
OF_TWO(atan2);
OF_TWO(hypot);
OF_TWO(fmod);
