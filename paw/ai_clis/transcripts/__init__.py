"""Readers of the conversations that the AI CLIs keep, one module for each CLI.

Each takes the agent's environment, which says where its CLI keeps them:

    find(conversation_id, env)           the transcript, if the conversation can be resumed
    turns(conversation_id, env)          what was said and done, for `history.render`
    usage(conversation_id, env, cursor)  the tokens spent since the cursor (not opencode)
    latest(worktree, since, env)         a new conversation's id (Codex and opencode, which choose their own)
"""
