from mine_helper import PATIENCE


def steady(firm):
    return firm.customers // PATIENCE % firm.n_arms
