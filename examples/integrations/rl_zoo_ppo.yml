# python -m rl_zoo3.train --algo ppo --env CompetingBandits-HeavyTail-DG-v0 \
#     --gym-packages competing_bandits_env --conf-file rl_zoo_ppo.yml
CompetingBandits-HeavyTail-DG-v0: &market
  policy: competing_bandits_agents.rl.EquivariantPolicy
  n_timesteps: !!float 2e6
  n_envs: 64
  n_steps: 128
  batch_size: 2048
  n_epochs: 2
  learning_rate: lin_0.003
  gae_lambda: 0.8
  ent_coef: 0.01
  normalize: "{'norm_obs': False, 'norm_reward': True}"

CompetingBandits-v0: *market
