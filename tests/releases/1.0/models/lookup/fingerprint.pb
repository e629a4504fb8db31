µ©´úêÖ·’ãüº‚œø¾Ç‘Æ¤Žáèæ¨µ éÅÑ¶ôä‚w(Ÿ§Á¢¡ö¥¿_2:'246504651336603072653763868902775024741Â>¿
tf_fingerprint_ext†Dfp1:07b40db4ad984720e9ebf950306a66e9f68cda8321bca39bab2a7c02b6f55e45 w1pYÌÊ—†Ž¸‚å'RŒ"Ì#t>«{®~€çd „*" LÏ\1ýób±³Üï êZ¼@Ä£·Ô›HB9* =íì·üèôlNw¦±ÉÃòhæâÔõÌIë6ý”2 dz˜Üß ;m×Ü~AHgÂo9ÕÉêàçaØyTü: ²´"¤4¤˜
«®’GŽá‰Q¥mÕ¿O«”.¸«ÄpÆB6
assets/vocab.txt x„­%_ëËØ.¸ô¸yb‰EŸÍ©36+w ãB6
saved_model.pb‡„ ¤™ôˆ‰fBÉ?Aw]öÖ¨·- lê<y#BN
'variables/variables.data-00000-of-00001˜ ÜR?4¾ºï‹ ·æsAKØ:”Úy×$†ƒâêÁB@
variables/variables.indexÆ šÂoTHúÞ
þ#Ñ-[ÓÙ.—-½Ä$éGîóz½‚-JD
_CHECKPOINTABLE_OBJECT_GRAPH" yÔä+ô*ìÍŠÄÀ
Ýú_[:ö¢Áçˆ>G.C.&g“Ë(JJ
!scores/.ATTRIBUTES/VARIABLE_VALUE" ®ƒ v;¶j-B4½`=÷×,urY‡W¥îÓ´¯îs U§­Deüá÷›æë˜ÌMç.ÐdeÂÀdn-½+¼Pv»