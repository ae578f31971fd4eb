"""The alternating updates."""

import torch

from hsitools import FitData, Stage
from hsitools.stages import Linear, kmeans, memberships, power, signal_components, squared_distances, without_spikes, fuzzy_cmeans
from hsitools_fcmms import FcmmsOptions
from hsitools_fcmms.subclasses import SubclassMemberships, subclass_memberships

SAMPLE = 16_384
P = 16
RIDGE = 1.0
MASS = 0.0
LATE = 0
EF = 1.5
RS = 8
RZ = None


def fit(data: FitData, options: FcmmsOptions) -> list[Stage]:
    k, r = data.clusters, options.fuzzifier
    rz = RZ or r
    e, q, t = options.dimensions or round(EF * k**0.5), options.subclasses or max(128, 4 * k), options.neighbours or 5
    x = without_spikes(data.sample(SAMPLE), P)
    mean, basis, v = signal_components(x, max(P, e))
    e = min(e, len(v))
    X = (x - mean) @ basis
    n = len(X)
    W = torch.eye(len(v))[:, :e]
    p = X @ W
    M = kmeans(p, q, restarts=1, iterations=5)
    def Y(M, p):
        i, y = subclass_memberships(p, M, t, r)
        return torch.zeros(q, n).scatter_(0, i, power(y, r))
    F = Y(M, p)
    c = kmeans(p, k, restarts=RS)
    Z = memberships(squared_distances(c, M), rz)
    for it in range(options.iterations):
        Q = F.sum(1).clamp_min(1e-9)
        B = F @ X
        H = ((X.T * F.sum(0)) @ X - (B.T / Q) @ B) / Q.sum()
        W = torch.linalg.eigh((H + RIDGE * torch.diag(v[e - 1] / v)).double())[1][:, :e].float()
        p = X @ W
        M = B @ W / Q[:, None]
        G = Z**rz * (Q / Q.mean()) ** MASS
        c = G @ M / G.sum(1, keepdim=True)
        F = Y(M, p)
        Q = F.sum(1).clamp_min(1e-9)
        G = options.class_weight * Q.mean() * G
        M = (F @ p + G.T @ c) / (Q + G.sum(0))[:, None]
        if LATE and it == options.iterations // 2:
            c = kmeans(p, k, restarts=RS) if LATE == 1 else kmeans(M, k, restarts=LATE)
        Z = memberships(squared_distances(c, M), rz)
    return [
        Linear.centred(mean, basis @ W, cache=True, precision="float16"),
        SubclassMemberships(means=M, classes=Z.T, neighbours=t, fuzzifier=r),
    ]
