/* NSGA-II's survival for (error, size) pairs, from C. It compiles as C++ too. */
#include <tirc.h>

static const tirc_api *tirc;

/* survivors(buffer of doubles, two to a row, k) -> list of row numbers */
static PyObject *survivors(PyObject *module, PyObject *args) {
    Py_buffer objectives;
    Py_ssize_t k;
    (void)module;
    if (!PyArg_ParseTuple(args, "y*n", &objectives, &k)) return NULL;

    Py_ssize_t rows = objectives.len / (Py_ssize_t)(2 * sizeof(double));
    Py_ssize_t *chosen = (Py_ssize_t *)malloc((size_t)(rows + 1) * sizeof(Py_ssize_t));
    void *scratch = malloc(tirc->ranking_scratch(rows, 2));
    int status;
    Py_BEGIN_ALLOW_THREADS
    status = tirc->nsga2_select((const double *)objectives.buf, rows, 2, k, chosen, scratch);
    Py_END_ALLOW_THREADS

    PyObject *list = status == TIRC_OK
        ? PyList_New(k)
        : PyErr_Format(PyExc_ValueError, "tirc returned status %d", status);
    for (Py_ssize_t i = 0; list != NULL && i < k; i++) {
        PyObject *row = PyLong_FromSsize_t(chosen[i]);
        if (row == NULL) Py_CLEAR(list);
        else PyList_SetItem(list, i, row);
    }
    free(chosen);
    free(scratch);
    PyBuffer_Release(&objectives);
    return list;
}

static PyMethodDef methods[] = {
    {"survivors", survivors, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "c_example", NULL, -1, methods, NULL, NULL, NULL, NULL,
};

PyMODINIT_FUNC PyInit_c_example(void) {
    tirc = tirc_import();
    return tirc == NULL ? NULL : PyModule_Create(&definition);
}
