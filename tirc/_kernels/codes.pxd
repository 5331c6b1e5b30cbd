# The kernels' codes. The statuses, and the functions up to TAN, are public: `cython_kernels.pxd`
# and `tirc.h` repeat them, and a test compares.

cdef enum Status:
    OK = 0
    BAD_ARGUMENT = 1
    NOT_FINITE = 2
    OUTSIDE_DOMAIN = 3

cdef enum Function:
    ID = 0
    TANH = 1
    SIN = 2
    COS = 3
    LOG = 4
    EXP = 5
    SQRT = 6
    ATAN = 7
    TAN = 8
    ABS
    LOG10
    ASIN
    ACOS
    SINH
    COSH
    ASINH
    ACOSH
    ATANH
    ERF
    STEP
    MIN  # in a compound, of its summands; of one value, that value
    MAX
    PROTECTED_LOG
    FUNCTION_COUNT

# The steps of a program; `program.pxd` says what their operands are.
cdef enum Operation:
    COLUMN
    CONSTANT
    NUMBER
    ADD
    SUBTRACT
    MULTIPLY
    DIVIDE
    MINIMUM
    MAXIMUM
    PROTECTED_DIVIDE
    POWER
    NEGATE
    WHOLE_POWER
    CALL
    LOOKUP
