"""The distribution of a table's gaps, given its known values and a process.

With g for the gaps and k for the rest, the mean solves Q_gg z_g = -Q_gk z_k, and the covariance is
Q_gg⁻¹. If r has the covariance Q, then Q_gg⁻¹ r_g is a sample of the mean's error. The code
calls the right-hand side of such a system its forces.
"""

from functools import cached_property
from itertools import islice

import numpy as np
import scipy
from scipy.linalg.lapack import dpttrf, dpttrs

from gsp._linalg import conjugate_gradient_iterates
from gsp._util.limits import warn
from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.restoration._process import Process

# Tolerances for the root mean square of the residual, in conditional standard deviations.
ROUGH = 2e-2  # while the process is still being estimated
_FINE = 1e-3
_FOR_VARIANCES = 4e-3  # far below the sampling error

_SETTLED = 10  # the last step may change the values by at most this many tolerances
_MOST_ITERATIONS = 3000
_DOMINANCE = 1e-6  # keeps the preconditioner positive definite
_IMPLIED_DRAWS = 4  # the weight, in draws, of the indirect estimate of a known value's precision
_LEAST_IMPLIED = 0.5  # times Q_ii: a floor for that estimate, below which it is mostly noise
_SMOOTHING_REACH = 8  # times on each side, within one gap, over which variances are averaged


class Posterior:
    """Solves with Q_gg, by conjugate gradients.

    The preconditioner M takes each sensor alone, as a first-order autoregression. That is a
    tridiagonal matrix, which makes a long outage nearly as easy as scattered gaps.
    """

    def __init__(self, process: Process, gaps: Array) -> None:
        self.process = process
        self.shape = gaps.shape
        self.gaps = np.flatnonzero(gaps)
        spectra = process.sensor_spectra()
        self.diagonal = _diagonal_in_time(spectra)

        # A matrix with d on the diagonal and -e beside it has the spectrum d - 2e cos ω,
        # of mean d and harmonic mean √(d² - 4e²). Match both to each sensor's spectrum.
        changes = spectra[:, 1:] if spectra.shape[1] > 1 else spectra
        mean = changes.mean(axis=1, dtype=float)
        harmonic_mean = 1 / (1 / changes).mean(axis=1, dtype=float)
        link = np.sqrt(np.maximum(mean**2 - harmonic_mean**2, 0)) / (2 + _DOMINANCE)
        sensors, times = np.divmod(self.gaps, self.shape[1])
        self._continues = (np.diff(self.gaps) == 1) & (times[1:] > 0)
        is_end = (times == 0) | (times == self.shape[1] - 1)
        on_diagonal = mean[sensors] - np.where(is_end, link[sensors], 0)
        beside = np.where(self._continues, -link[sensors[1:]], 0)
        # Append a decoupled row, since LAPACK's wrappers refuse a matrix of one row.
        self._band = np.append(on_diagonal, 1), np.append(beside, 0)
        if self.gaps.size:
            self._factor = dpttrf(*self._band)[:2]

    def mean(self, start: Array, tolerance: float = _FINE) -> Array:
        """The table with the conditional mean in its gaps. `start` has an initial guess there."""
        return self._corrected(start, -self.process.times(start), tolerance)

    def draw(self, start: Array, rng: np.random.Generator) -> Array:
        """The table with a rough conditional sample in its gaps."""
        forces = self.process.draw(rng)
        forces -= self.process.times(start)
        return self._corrected(start, forces, ROUGH)

    def variances(self, n_draws: int, rng: np.random.Generator) -> Array:
        """Each value's variance, given all known values but itself, from draws of the error.

        By the law of total variance, a gap's variance is 1/Q_ii plus the variance of its mean given
        all other values. Only the second term is sampled (Rao-Blackwellisation; Sidén et al.,
        2018). A known value's precision is the Schur complement Q_ii - Q_ig Q_gg⁻¹ Q_gi.
        """
        if not self.gaps.size:
            return 1 / self.diagonal
        gap_diagonal = self.diagonal.take(self.gaps)
        sampled = np.zeros(len(self.gaps))
        from_gaps = np.zeros(self.shape, np.float32)
        from_known = np.zeros(self.shape, np.float32)
        for _ in progress(range(n_draws), "Deviations"):
            forces = self.process.draw(rng)
            gap_forces = forces.take(self.gaps)
            error = self._solve(gap_forces, _FOR_VARIANCES)
            sampled += (error - gap_forces / gap_diagonal) ** 2
            explained = self.process.times(self._scattered(error))
            from_gaps += explained**2
            from_known += (forces - explained) ** 2
        # In expectation from_gaps + from_known = Q_ii. That gives a second, indirect estimate of
        # from_known, which keeps a few unlucky draws from making the denominator tiny.
        from_gaps /= n_draws
        implied = np.maximum(self.diagonal - from_gaps, _LEAST_IMPLIED * self.diagonal)
        from_known = (from_known + _IMPLIED_DRAWS * implied) / (n_draws + _IMPLIED_DRAWS)
        variances = (1 + from_gaps / from_known) / self.diagonal
        variances.put(self.gaps, self._smoothed(1 / gap_diagonal + sampled / n_draws))
        return variances

    def rough_variances(self) -> Array:
        """Without sampling: each value's variance if the other sensors had no gaps."""
        variances = 1 / self.diagonal
        if self.gaps.size:
            variances.put(self.gaps, self._variances_alone)
        return variances

    def _smoothed(self, variances: Array) -> Array:
        """Reduce sampling noise by averaging the ratio to the diagonal of M⁻¹ along each gap."""
        positions = np.arange(len(variances))
        starts = np.flatnonzero(np.r_[True, ~self._continues])
        lengths = np.diff(starts, append=len(positions))
        first = np.maximum(np.repeat(starts, lengths), positions - _SMOOTHING_REACH)
        stop = np.minimum(np.repeat(starts + lengths, lengths), positions + _SMOOTHING_REACH + 1)
        sums = np.r_[0, np.cumsum(variances / self._variances_alone)]
        return self._variances_alone * (sums[stop] - sums[first]) / (stop - first)

    @cached_property
    def _variances_alone(self) -> Array:
        """The diagonal of M⁻¹, from the pivots of elimination in both directions."""
        diagonal, beside = self._band
        backward_pivots = dpttrf(diagonal[::-1], beside[::-1])[0][::-1]
        return 1 / (self._factor[0] + backward_pivots - diagonal)[:-1]

    def _corrected(self, start: Array, forces: Array, tolerance: float) -> Array:
        if not self.gaps.size:
            return start
        return start + self._scattered(self._solve(forces.take(self.gaps), tolerance))

    def _scattered(self, values: Array) -> Array:
        table = np.zeros(self.shape, np.float32)
        table.reshape(-1)[self.gaps] = values
        return table

    def _precondition(self, residual: Array) -> Array:
        return dpttrs(*self._factor, np.append(residual, 0))[0][:-1]

    def _solve(self, forces: Array, tolerance: float) -> Array:
        """Solve Q_gg x = forces.

        The tolerance is absolute, so a good start saves work. The last step must be small too,
        because an error that many neighbouring gaps share leaves hardly any residual.
        """
        count = len(forces)
        previous = np.zeros(count)
        iterates = conjugate_gradient_iterates(
            lambda values: self.process.times(self._scattered(values)).take(self.gaps),
            self._precondition,
            forces,
        )
        next(iterates)  # the start, at 0
        squared_residual = 0.0
        for iterate in progress(islice(iterates, _MOST_ITERATIONS), "Conjugate gradients"):
            movement = np.mean((iterate.x - previous) ** 2 / self._variances_alone)
            previous[:] = iterate.x
            squared_residual = float(iterate.squared_error) / count
            if squared_residual <= tolerance**2 and movement <= (_SETTLED * tolerance) ** 2:
                break
        if tolerance < ROUGH and not squared_residual <= tolerance**2:
            warn(
                f"restore's solver stopped at a residual of {squared_residual**0.5:.0e} "
                "deviations, so long gaps and their intervals may be wrong. Drop the sensors and "
                "times that have few readings."
            )
        return previous


def _diagonal_in_time(gains: Array) -> Array:
    """The diagonal, time by time, of the filter that has these gains in each row.

    That is Σ_k g_k φ_k(t)², where φ_k(t)² = (1 + cos ω_k(2t + 1)) / T, and φ_0² = 1 / T.
    """
    n_times = gains.shape[1]
    cosine_sums = scipy.fft.dct(gains, 1, n_times + 1)  # g_0 + 2 Σ g_k cos(ω_k j), for j = 0 … T
    odd = 2 * np.arange(n_times) + 1
    mirrored = np.minimum(odd, 2 * n_times - odd)
    return (cosine_sums[:, :1] + cosine_sums[:, mirrored]) / (2 * n_times)
