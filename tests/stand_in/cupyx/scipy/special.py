import math

import numpy as np
from cupy._arrays import lifted

erf = lifted("cupyx.scipy.special.erf", lambda x: np.vectorize(math.erf, otypes=[x.dtype])(x), None)
