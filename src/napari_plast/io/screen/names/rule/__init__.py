"""The rule for plain names, which a person typed and no instrument laid down.

No name is read alone: what a part means follows from how it varies among all the names. Take
``SEC7_rapa_2_GFP.tif``:

1. `parts` splits it into SEC7, rapa, 2 and GFP, and gives each a kind by its form.
2. `channels` takes GFP for the channel, since ``SEC7_rapa_2_DIC.tif`` differs only there.
   What is left, ``SEC7_rapa_2``, is the field's *label*.
3. `labels` reads all labels together, each as a row of tokens (`rows`). `wells` looks for a well,
   `counters` finds that 2 counts fields, and `proteins` chooses SEC7. Whatever else varies, here
   rapa, is the condition.
"""
