/* The inner loop of farmhash.py, compiled. It must equal `mix_blocks` there. */

#include <Python.h>

typedef unsigned long long u64;

static u64 rotate(u64 value, int bits) { return value >> bits | value << (64 - bits); }

/* Little-endian on every machine. Compilers turn this into one load where they can. */
static u64 word(const unsigned char *block, int index) {
  const unsigned char *b = block + 8 * index;
  return (u64)b[0] | (u64)b[1] << 8 | (u64)b[2] << 16 | (u64)b[3] << 24 | (u64)b[4] << 32 |
         (u64)b[5] << 40 | (u64)b[6] << 48 | (u64)b[7] << 56;
}

static PyObject *mix_blocks(PyObject *module, PyObject *arguments) {
  u64 x, y, z, v0, v1, w0, w1, factor, weight;
  PyObject *data;
  /* Not "y#": built on Python 3.13, that fails on the older versions which the same wheel serves. */
  if (!PyArg_ParseTuple(arguments, "(KKKKKKK)SKK", &x, &y, &z, &v0, &v1, &w0, &w1, &data, &factor,
                        &weight)) {
    return NULL;
  }
  const unsigned char *s = (const unsigned char *)PyBytes_AsString(data);
  Py_ssize_t size = PyBytes_Size(data);
  for (; size >= 64; s += 64, size -= 64) {
    u64 next_z = rotate(x + y + v0 + word(s, 1), 37) * factor ^ w1 * weight;
    y = rotate(y + v1 + word(s, 6), 42) * factor + v0 * weight + word(s, 5);
    x = rotate(z + w0, 33) * factor;
    z = next_z;

    u64 first = v1 * factor + word(s, 0);
    u64 total = first + word(s, 1) + word(s, 2);
    v0 = total + word(s, 3);
    v1 = rotate(z + w0 + first + word(s, 3), 21) + rotate(total, 44) + first;

    first = x + w1 + word(s, 4);
    total = first + word(s, 5) + word(s, 6);
    w0 = total + word(s, 7);
    w1 = rotate(y + word(s, 2) + first + word(s, 7), 21) + rotate(total, 44) + first;
  }
  return Py_BuildValue("(KKKKKKK)", x, y, z, v0, v1, w0, w1);
}

static PyMethodDef methods[] = {
    {"mix_blocks", mix_blocks, METH_VARARGS, "Mixes blocks of 64 bytes into the state."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_farmhash_blocks", NULL, 0, methods, slots};

PyMODINIT_FUNC PyInit__farmhash_blocks(void) { return PyModuleDef_Init(&definition); }
