"""Mackey-Glass, one Runge-Kutta step at a time."""


def mackey_glass(length):
    dt, delay = 0.1, 170
    x = [1.2] * (delay + 1)

    def slope(value, delayed):
        return 0.2 * delayed / (1 + delayed**10) - 0.1 * value

    while len(x) <= delay + 10_001 + 30 * length:
        before, after = x[-delay - 1], x[-delay]
        slopes = [slope(x[-1], before)]
        for share in (0.5, 0.5, 1):
            slopes.append(slope(x[-1] + share * dt * slopes[-1], before + share * (after - before)))
        x.append(x[-1] + dt * (slopes[0] + 2 * slopes[1] + 2 * slopes[2] + slopes[3]) / 6)
    return x[delay + 10_001 :: 30][:length]
